"""Where the crop lies: flights registered to each other, and plots settled on the crop."""
