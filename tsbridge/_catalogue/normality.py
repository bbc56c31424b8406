from ._method import Method, counting

METHOD = Method(
    lambda _: "Residuals were checked for normality by the Shapiro-Wilk test.",
    summary=counting("not normal"),
    role="check",
)
