"""The reader's language: one set of messages, numbers and dates for pages, PDFs, workbooks and CSV files."""
