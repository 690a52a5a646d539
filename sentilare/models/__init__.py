"""SentiLARE and BERT-IL on stock transformers encoders, with a head for each kind of output."""
