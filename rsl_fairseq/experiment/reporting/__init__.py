"""What a run tells its user: progress, results, tables and the report page."""
