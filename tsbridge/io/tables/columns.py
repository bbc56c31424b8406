"""What columns are usually called, in the form that `cells.fold` gives."""

from collections.abc import Collection, Iterable, Sequence

from tsbridge._errors import TsbridgeError, listing

from .cells import fold

_names = str.split

GENE = _names(
    "gene geneid genes genename genesymbol symbol ensembl ensemblid ensemblgeneid idref probe probeid "
    "probeset probesetid transcript transcriptid feature featureid analyte metabolite protein cytokine "
    "compound marker target assay variable"
)
ANNOTATION = _names(
    "entrez entrezid entrezgene entrezgeneid length genelength effectivelength width start end chr chrom "
    "chromosome strand position gc gccontent description gweight"
)
VALUE = _names(
    "value values expression concentration conc count counts intensity abundance measurement signal level "
    "result npx"
)
SAMPLE = _names("sample sampleid samplename samples specimen specimenid geoaccession library libraryid")
SAMPLE_TRAIT = _names(
    "time timepoint day days hour hours week visit date subject subjectid patient patientid donor individual "
    "participant animal mouse id group condition treatment replicate rep batch dose age sex bmi "
    "rin cage plate lane"
)
REPEAT = _names(
    "replicate rep replicateid techrep technicalreplicate duplicate repeat well run lane injection plate plateid"
)
# What HTSeq and STAR count beside the genes.
COUNTERS = _names(
    "__no_feature __ambiguous __too_low_aQual __not_aligned __alignment_not_unique no_feature ambiguous "
    "too_low_aQual not_aligned alignment_not_unique N_unmapped N_multimapping N_noFeature N_ambiguous"
)


def describes_genes(column: str) -> bool:
    """Such a column is no sample, even if it holds numbers."""
    return fold(column) in (*GENE, *ANNOTATION)


def usual_column(header: Sequence[str], names: Iterable[str], taken: Collection[int] = ()) -> int | None:
    """The position of the column with the likeliest of these names."""
    folded = {fold(name): at for at, name in reversed(list(enumerate(header))) if at not in taken}
    return next((folded[name] for name in names if name in folded), None)


def named_column(header: Sequence[str], name: str, option: str, where: str) -> int:
    found = header.index(name) if name in header else usual_column(header, [fold(name)])
    if found is None:
        raise TsbridgeError(
            f"{where} has no {option} column {name!r}. Its columns are: {listing(header, 30) or 'none'}."
        )
    return found
