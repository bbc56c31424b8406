from ._method import Method, Result, of_size, showing


def _sentence(result: Result) -> str:
    on = "fitted curves" if result.info["on"] == "curves" else result.info["on"]
    how = f"{result.params['method']}, on their {on}"
    if result.params["method"] == "power_sign":
        how = "by their curves' powers and signs"
    return f"Genes significant in {result.params['key']} were clustered ({how}).{of_size(result)}"


METHOD = Method(
    _sentence,
    summary=lambda result: [f"{result.table['cluster'].nunique()} clusters"],
    columns=showing("cluster"),
    role="derived",
    label="cluster",
    adjustment=lambda _: None,
    feeds=("reliability", "enrich"),
)
