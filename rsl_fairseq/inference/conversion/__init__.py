"""Converting between our Transformer, fairseq's own and CTranslate2."""
