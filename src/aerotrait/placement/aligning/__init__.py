"""Flights registered to each other and to the plots."""
