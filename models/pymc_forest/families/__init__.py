"""The kinds of outcome, a module each, with their leaves. They need no pandas or PyMC."""
