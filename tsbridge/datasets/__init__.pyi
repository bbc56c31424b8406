from ._geo import geo as geo
from ._simulate import simulate as simulate
from ._studies import cll_bcr as cll_bcr
from ._studies import hallmark as hallmark
from ._studies import mcf7_estradiol as mcf7_estradiol
from ._studies import tcell_activation as tcell_activation
