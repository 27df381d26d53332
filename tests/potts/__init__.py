"""The Potts fit, as users call it."""
