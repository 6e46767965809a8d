"""The figures in figures/, and the table of published numbers. Run scripts/make_figures."""
