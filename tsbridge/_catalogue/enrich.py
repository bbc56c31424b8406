from ._method import Method, Result, of_size


def _sentence(result: Result) -> str:
    test = "EASE score" if result.params["method"] == "ease" else "hypergeometric test"
    return (
        f"Gene sets were tested for over-representation in the {result.params['key']} lists by the {test}, "
        f"against the tested, annotated genes.{of_size(result)}"
    )


def _summary(result: Result) -> list[str]:
    terms = result.table.loc[result.table["padj"] <= result.level, "term"]
    return [f"{terms.nunique():,} enriched (padj <= {result.level:g})"]


# Its own `alpha` chooses the genes, and says nothing of the terms.
METHOD = Method(_sentence, summary=_summary, role="derived", level_option=None, has_terms=True, needs="gene_sets")
