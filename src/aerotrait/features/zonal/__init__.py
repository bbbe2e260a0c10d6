"""Statistics of pixels over plots."""
