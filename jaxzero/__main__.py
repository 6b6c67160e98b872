from jaxzero.cli import main

main()
