"""What one policy would have earned, judged from the log of another."""
