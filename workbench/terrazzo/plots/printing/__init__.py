"""Figures for print. Each plot is written once, for Bokeh, and its model is drawn again here.

Matplotlib does that, with no browser. A glyph that `marks.py` does not know is an error.
"""
