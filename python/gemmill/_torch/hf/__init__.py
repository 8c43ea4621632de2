"""What is particular to transformers. Importing this package does not import that one."""
