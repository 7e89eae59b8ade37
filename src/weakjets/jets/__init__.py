"""Jets as awkward arrays: finding, selecting, labelling and describing them."""
