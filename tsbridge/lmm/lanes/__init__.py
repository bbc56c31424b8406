"""Compiles the routines of `lmm.vectors` for the processor's vector registers.

This is the only code that reaches below Numba, to LLVM. The lme4 and statsmodels backends never import it.
"""
