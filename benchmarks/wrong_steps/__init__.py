"""Planted bugs, and the study of how often check finds them."""
