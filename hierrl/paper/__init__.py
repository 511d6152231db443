"""The published values, and the recipes for the tables and figures of the paper."""
