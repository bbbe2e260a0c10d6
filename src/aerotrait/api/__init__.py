"""One public function for each verb."""
