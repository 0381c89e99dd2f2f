"""`proofplay demo`: the whole product, with a simulated fleet, in a home of its own."""
