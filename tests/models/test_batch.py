import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sentilare.inference import codes
from sentilare.inference.batch import collate
from sentilare.inference.encoding import Input


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.data())
def test_each_row_reads_its_own_tokens_and_no_other_token_is_kept(lengths, data):
    inputs, reads, expected = [], [], []
    for number, length in enumerate(lengths):
        ids = 100 * number + np.arange(length)
        ends = st.sets(st.integers(0, length), min_size=2, max_size=2).map(sorted)
        rows = data.draw(st.lists(ends, max_size=3))
        inputs.append(Input(codes.pack(ids)))
        reads.append(np.array(rows, int).reshape(-1, 2))
        expected += [ids[first:last].tolist() for first, last in rows]
    batch = collate(inputs, {"task": reads})
    kept, rows = batch.tokens.ids[batch.keep], batch.heads["task"]
    read = [kept[row[mask]].tolist() for row, mask in zip(rows.tokens, rows.mask, strict=True)]
    assert read == expected
    assert kept.tolist() == sorted({token for row in expected for token in row})
