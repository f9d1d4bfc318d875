"""The embeddings of Park (2023), §5.4 and A.2.2. Training needs the `thesis` extra."""
