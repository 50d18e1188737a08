import typer

app = typer.Typer(help="Read the topics and payloads of existing devices.")
