"""Where to look once the demo is running."""

import sysconfig
from shlex import quote
from urllib.parse import urlencode

from proofplay_dagster.cli.demo.story import DARK_BUILDING, DISPUTED_ORDER, Story
from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.store import Store
from proofplay_dagster.home import Home


def directions(home: Home, story: Story, console_url: str) -> str:
    order, day, month = DISPUTED_ORDER.order_id, story.dark_day, story.month
    pages = {
        "The dispute": f"/order/day?{urlencode({'id': order, 'day': day})}",
        "The dark building": f"/gaps?to={day}",
        "The make-good": f"/months/{month}/invoice?order={order}",
        "The late plays": f"/months/{month.next}",
        "Yesterday's faults": f"/gaps?to={story.yesterday}",
    }
    commands = (
        f"export PROOFPLAY_HOME={quote(str(home.path))}",
        f"export PATH={quote(sysconfig.get_path('scripts'))}:$PATH",
        f"proofplay report gaps --from {day} --to {day} --venue {quote(DARK_BUILDING.name)}",
        "proofplay make-good list",
        f"proofplay invoice show {month}",
        f"proofplay invoice preview {month.next}",
        f"proofplay report venues --month {month}",
        "proofplay report availability",
    )
    return "\n".join(
        [
            f"\nSign in to the console (the link works once):\n  {Accounts(Store(home)).login_link()}",
            "\nThen open:",
            *(f"  {title:19} {console_url}{path}" for title, path in pages.items()),
            "\nIn another terminal:",
            *(f"  {command}" for command in commands),
        ]
    )
