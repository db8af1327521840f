"""Written by tests/runtime/cures/compare_releases.py.

It compared 2.2.5, 3.1.3, 3.4.3, 3.7.5 with 3.11.2.
"""

ROWS = """
matplotlib.afm.AFM matplotlib._afm.AFM
matplotlib.cbook.MatplotlibDeprecationWarning matplotlib.MatplotlibDeprecationWarning
matplotlib.cbook.deprecated matplotlib._api.deprecated
matplotlib.cbook.mplDeprecation matplotlib.MatplotlibDeprecationWarning
matplotlib.cm.get_cmap matplotlib.pyplot.get_cmap
matplotlib.docstring.Substitution matplotlib._docstring.Substitution
matplotlib.docstring.copy matplotlib._docstring.copy
matplotlib.fontconfig_pattern.generate_fontconfig_pattern matplotlib._fontconfig_pattern.generate_fontconfig_pattern
matplotlib.mplDeprecation matplotlib.MatplotlibDeprecationWarning
matplotlib.tight_layout.get_subplotspec_list matplotlib._tight_layout.get_subplotspec_list
matplotlib.tight_layout.get_tight_layout_figure matplotlib._tight_layout.get_tight_layout_figure
matplotlib.type1font.Type1Font matplotlib._type1font.Type1Font
"""
