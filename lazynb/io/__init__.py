"""Opening sources, reading query rows and writing outputs."""
