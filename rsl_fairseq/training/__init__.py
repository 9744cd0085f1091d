"""What fairseq-train builds besides the model: the task, its data, criterions and optimizer."""
