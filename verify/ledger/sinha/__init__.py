"""The claims of Sinha, Maiti, Ibrahim and Ouyang (JASA 2008). Modules are named by section."""
