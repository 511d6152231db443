"""The paper's structure and theorems, put to the test on one task or on random ones."""
