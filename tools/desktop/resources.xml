<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/glyd">
    <file>style.css</file>
    <file>window.ui</file>
  </gresource>
</gresources>
