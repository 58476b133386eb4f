import { pushBaseImage } from './images';

export default pushBaseImage;
