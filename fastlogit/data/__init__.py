"""From what users pass to the arrays and row blocks that the rest trusts."""
