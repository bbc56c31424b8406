from ._method import Method

METHOD = Method(
    lambda _: "Time was tested as a factor.",
    stands_in_for="growth_curve",
    feeds=("cluster", "enrich"),
)
