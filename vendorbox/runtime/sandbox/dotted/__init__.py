"""`vendorbox.boxes.BOX.module.Class`: the name by which a config reaches a box, with no block."""
