"""The notebook as Markdown: parsing it, editing it, and sharing its file. It holds no policy."""
