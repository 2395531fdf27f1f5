"""The catalog site, which is the same whether it is served or exported."""
