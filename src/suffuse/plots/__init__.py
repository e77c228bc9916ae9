"""Figures and the HTML report. Matplotlib loads on use."""
