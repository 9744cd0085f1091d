"""Opening the run folders of earlier releases. No code outside this folder knows of those."""
