"""What each plugin costs over whole conversations."""
