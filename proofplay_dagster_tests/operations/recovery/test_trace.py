from proofplay_dagster_tests.network import EXAMPLE, example_uploads

PREFIX = "305346ec-aff6-8c4c-9b48-eee3000000"


def test_a_line_is_followed_from_its_upload_to_its_invoice(network):
    network.run("catalog", "load", EXAMPLE / "catalog")
    numbers = {}
    for month, name in (("2026-10", "october"), ("2026-11", "november")):
        network.receive(*example_uploads(name))
        numbers[month] = {row["order_id"]: row["number"] for row in network.json("invoice", "close", month)}[
            "SODA"
        ]

    def traced(*arguments, fields=("fate", "verdict", "invoice", "billed_as")):
        return [tuple(row[name] for name in fields) for row in network.json("trace", *arguments)]

    assert traced(f"{PREFIX}02".upper()) == [("accepted", "billable", numbers["2026-10"], "amount")]
    assert traced(f"{PREFIX}0f") == [("accepted", "billable", numbers["2026-11"], "adjustment")]
    assert traced(f"{PREFIX}0d") == [("set_aside", "before_first_day", None, None)]
    assert traced(f"{PREFIX}01", "--screen", "LIFT-1") == [("accepted", None, None, None)]
    assert traced("--screen", "LIFT-1", "--at", "2026-10-06 09:00:17", fields=("seq", "verdict")) == [
        (11, "billable"),
        (12, "overlap"),
    ]
    first_upload = (EXAMPLE / "october/1.LIFT-1.log").read_text().splitlines()
    assert traced(f"{PREFIX}03", fields=("batch", "line_number", "text")) == [(1, 3, first_upload[2])]
    assert "SODA" in network.run("trace", f"{PREFIX}02").stdout
    assert (
        "No such line"
        in network.run("trace", "--screen", "LIFT-1", "--at", "2026-10-20 09:00", exit_code=1).stderr
    )
