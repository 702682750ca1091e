"""Checks of what users pass, which give the arrays, labels and levels that the rest trusts."""
