"""The defer-tools mod as dtm manages it: its copies and its lists."""
