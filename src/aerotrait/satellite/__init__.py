"""What only scenes need: clipping them, and labelling their pixels from flights."""
