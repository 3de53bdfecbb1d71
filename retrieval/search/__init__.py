"""From a prepared query to hits."""
