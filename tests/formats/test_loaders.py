import csv
import io
import random

import polars as pl
import pytest
import xlsxwriter
from formats.corpus_views import snapshot_corpus

from dissensus import DissensusWarning, InputError
from dissensus.formats import read
from dissensus.formats.loaders import delimited

HEADER = ["id", "annotator", "text", "label"]
TEXTS = ["Café, s’il vous plaît", 'She said "no"; twice\nthen left', "It costs 5 €"]
ROWS = [
    [str(i), who, text, (who == "p" and "1") or "0"] for i, text in enumerate(TEXTS) for who in "pq"
]


def format_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


@pytest.fixture
def expected():
    return snapshot_corpus(read(pl.DataFrame(ROWS, schema=HEADER, orient="row")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_encodings_and_separators(write_file, expected, encoding, delimiter):
    assert (
        snapshot_corpus(
            read(write_file(format_csv([HEADER, *ROWS], delimiter=delimiter), encoding=encoding))
        )
        == expected
    )


@pytest.mark.parametrize(
    "rows",
    [
        [["Round two"], [], HEADER, *ROWS],
        [["Round two", "", "", ""], ["Exported", "in May", "", ""], HEADER, *ROWS],
        [[], HEADER, [], *ROWS[:3], ["", "", "", ""], *ROWS[3:], [], []],
        [[*row, "", ""] for row in [HEADER, *ROWS]],
        [[f" {name.upper()} " if name != "text" else name for name in HEADER], *ROWS],
    ],
)
def test_titles_and_empty_rows_are_skipped(write_file, expected, tmp_path, rows):
    assert snapshot_corpus(read(write_file(format_csv(rows)))) == expected
    with xlsxwriter.Workbook(tmp_path / "votes.xlsx") as workbook:
        workbook.add_worksheet("About").write(0, 0, "Read the guidelines first")
        sheet = workbook.add_worksheet("Votes")
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, [int(cell) if cell.isdigit() else cell for cell in row])
    assert snapshot_corpus(read(tmp_path / "votes.xlsx")) == expected


def test_title_above_unconventional_header(write_file):
    corpus = read(
        write_file("Survey, round two\n\nsatz;wer;urteil\nEin Satz, kurz;p;ja\n"), label="urteil"
    )
    assert corpus.items.texts.to_dicts() == [{"satz": "Ein Satz, kurz"}]


def test_other_file_formats_match_csv(write_file, expected, tmp_path):
    frame = pl.DataFrame(ROWS, schema=HEADER, orient="row")
    frame.write_parquet(tmp_path / "votes[1].parquet")
    unicode_text = write_file(format_csv([HEADER, *ROWS], delimiter="\t"), "votes.txt", "utf-16")
    as_json = [write_file(frame.to_dicts(), name) for name in ("votes.json", "votes.jsonl")]
    for path in (tmp_path / "votes[1].parquet", unicode_text, *as_json):
        assert snapshot_corpus(read(path)) == expected


def test_late_non_ascii_byte_determines_encoding(write_file):
    content = "text,label\n" + "plain words,x\n" * 20_000 + "café,y\n"
    assert read(write_file(content, encoding="cp1252")).items.judged.to_list() == [
        "plain words",
        "café",
    ]


def test_unbalanced_quotes_stay_in_texts(write_file):
    texts = ['5" nails', '"Hello" she said', '"never closed', "last"]
    path = write_file("text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts), "votes.tsv")
    assert read(path).items.judged.to_list() == texts
    assert read(write_file('text,label\n5" nails,x\n6" nails,y\n')).items.judged.len() == 2


def test_texts_are_independent_of_block_size(write_file, monkeypatch):
    rng = random.Random(0)
    texts = ["t" + "".join(rng.choices('ab ,;"\n\r\té', k=rng.randrange(12))) for _ in range(200)]
    path = write_file(
        format_csv([["id", "text", "label"], *([i, text, "x"] for i, text in enumerate(texts))])
    )
    for size in (30, 300, 30_000):
        monkeypatch.setattr(delimited, "_BLOCK_CHARS", size)
        assert read(path).items.judged.to_list() == texts


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "votes.csv", "is empty"),
        ("text,label\n", "votes.csv", "no rows"),
        ("text,label\na,x\nb, c,y\nd,x\n", "votes.csv", "row 3: found 3 cells"),
        ('text,label\na,x\n"b,y\nd,x\n', "votes.csv", "row 3: a quotation mark"),
        ("text,label\na,\n", "votes.csv", "no votes"),
        ('{"text": "a", "label": 1}\n{"text": \n', "votes.jsonl", "line 2"),
        ("[1, 2]", "votes.json", "must be an object"),
        ("{}", "votes.json", "no rows"),
        ("PAR1 and no more", "votes.parquet", "Parquet"),
        ("PK\x03\x04 and no more", "votes.xlsx", "workbook"),
        ('[{"data": {"text": "a"}, "annotations": [{"result": 4}]}]', "votes.json", "Label Studio"),
    ],
)
def test_malformed_files_are_refused(write_file, content, name, message):
    with pytest.raises(InputError, match=message):
        read(write_file(content, name))


def test_spreadsheet_number_formats_are_parsed(write_file):
    corpus = read(write_file("text;label\na;1,5\na;1.5E+00\na;１\na;−2\na;#DIV/0!\n"))
    assert (corpus.scale.classes, corpus.dropped) == (("-2", "1", "1.5"), {"empty": 1})


def test_word_among_numbers_stops_and_totals_row_is_dropped(write_file):
    with pytest.raises(InputError, match="--map skip="):
        read(write_file("text,label\na,1\na,2\na,skip\n"))
    with pytest.warns(DissensusWarning, match="totals"):
        assert len(read(write_file("text,n_yes,n_no\na,1,2\nb,3,0\nTotal,4,2\n")).votes) == 6
    assert len(read(write_file("text,n_yes,n_no\na,1,2\nb,3,0\nTotal,1,2\n"))) == 3


def test_nul_and_long_text_are_kept(write_file):
    texts = ["a\0b", "long " * 40_000]
    path = write_file("text,label\n" + "".join(f"{text},x\n" for text in texts * 2))
    assert read(path).items.judged.to_list() == texts
