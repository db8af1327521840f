from vendorbox.cli import main

main()
