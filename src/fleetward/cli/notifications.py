import typer

app = typer.Typer(help="Route alarms to e-mail, chat and webhooks.")
