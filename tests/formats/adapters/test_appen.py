"""Appen's full report."""

from formats.corpus_views import list_votes

from dissensus import read

REPORT = (
    "_unit_id,_created_at,_golden,_tainted,_trust,_worker_id,_ip,sentence,tone,tone_gold\n"
    "1,10/2/2020 09:00:00,false,false,0.9,ann,192.0.2.1,Lovely weather,warm,\n"
    "1,9/30/2020 09:00:00,false,false,0.9,ann,192.0.2.1,Lovely weather,cold,\n"
    "1,10/2/2020 09:00:00,false,false,0.8,bob,192.0.2.2,Lovely weather,cold,\n"
    "1,10/2/2020 09:00:00,false,true,0.3,cy,192.0.2.3,Lovely weather,cold,\n"
    "2,10/2/2020 09:00:00,true,false,0.9,ann,192.0.2.1,A test question,warm,warm\n"
)


def test_only_latest_trusted_judgments_outside_test_questions_count(write_file):
    corpus = read(write_file(REPORT))
    assert list_votes(corpus) == [("1", "ann", "warm"), ("1", "bob", "cold")]
    assert corpus.dropped == {"untrusted": 1, "on control tasks": 1, "repeated": 1}


def test_addresses_reach_no_output(write_file, cli, tmp_path):
    outcome = cli("inspect", write_file(REPORT), "--json", "--out", tmp_path / "items.csv")
    assert "192.0.2" not in outcome.out + outcome.err + (tmp_path / "items.csv").read_text()
