from ._crosstab import crosstab as crosstab
from ._curves import curves as curves
from ._means import means as means
from ._observations import observations as observations
from ._results import results as results
from ._sample_quality import sample_quality as sample_quality
from ._subject_curves import subject_curves as subject_curves
