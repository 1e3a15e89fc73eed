"""The readers and writers of documents, results and gold files."""
