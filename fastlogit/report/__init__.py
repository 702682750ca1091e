"""The whole verdict on a classifier's scores, as text, HTML and charts."""
