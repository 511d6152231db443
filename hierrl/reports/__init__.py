"""Console tables, plots, pictures and HTML. Whatever users wrote stays text in all of them."""
