"""What requests cost, which tools get used, and what to defer."""
