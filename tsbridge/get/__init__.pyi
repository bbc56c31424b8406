from ._crosstab import crosstab as crosstab
from ._curves import curves as curves
from ._observations import observations as observations
from ._results import results as results
from ._subject_curves import subject_curves as subject_curves
