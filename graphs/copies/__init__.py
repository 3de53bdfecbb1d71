"""Whether one picture is a copy of another: made from it by shrinking and compressing alone."""
